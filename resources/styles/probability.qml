<!DOCTYPE qgis>
<qgis version="3.40" styleCategories="Symbology">
  <pipe>
    <rasterrenderer type="singlebandpseudocolor" band="1" opacity="1" alphaBand="-1" classificationMin="0" classificationMax="1">
      <minMaxOrigin><limits>None</limits></minMaxOrigin>
      <rastershader>
        <colorrampshader colorRampType="INTERPOLATED" classificationMode="2" minimumValue="0" maximumValue="1" clip="0">
          <item value="0" color="#440154" alpha="255" label="0"/>
          <item value="0.5" color="#21918c" alpha="255" label="0.5"/>
          <item value="1" color="#fde725" alpha="255" label="1"/>
        </colorrampshader>
      </rastershader>
    </rasterrenderer>
  </pipe>
</qgis>
